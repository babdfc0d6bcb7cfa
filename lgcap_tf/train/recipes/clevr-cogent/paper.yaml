base: clevr/paper
language:
  keep_colour_words: true
