"""What every reader produces and everything else consumes: frozen dataclasses of arrays."""
