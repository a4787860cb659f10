"""The resource through which assets, jobs and sensors find the home."""

import dagster as dg

from pseudosim_assets.resources.home import Home


class Workflow(dg.ConfigurableResource):
    """Settings are not here but in the home's `pseudosim.toml`, where sensors and the command line see them too."""

    home: str

    def open(self) -> Home:
        return Home.open(self.home)
