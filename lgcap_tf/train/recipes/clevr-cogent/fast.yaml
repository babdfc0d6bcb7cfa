base: clevr/fast
