"""Draw Gaussians and differentiate the drawing: numba on a CPU, gsplat on CUDA."""
