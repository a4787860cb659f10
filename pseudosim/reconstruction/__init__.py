"""From a recorded drive to camera images at poses that it never visited."""
