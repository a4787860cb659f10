"""Compiled plane geometry: boxes, paths, widened paths and polygons."""
