"""The ray caster behind the town's cameras and LiDAR. It shares nothing with the splat renderer that it judges."""
