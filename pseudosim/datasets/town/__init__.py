"""The built-in town: seeded streets, traffic, an expert driver and ray-cast sensors."""
