base: clevr/tiny
