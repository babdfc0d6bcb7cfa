base: shapenet/paper
