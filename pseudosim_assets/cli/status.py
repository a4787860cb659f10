"""`status`."""

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import note, print_json, print_table, say


@app.command()
def status(home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """Count each asset's fresh, stale and missing scenes, and say why."""
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.resources.settings import flattened
    from pseudosim_assets.results.studies import finished, why_stale
    from pseudosim_assets.survey import Survey, Tally

    with Bars() as bars:
        survey = Survey(Home.open(home), progress=bars)
        tallies = survey.tallies()
    for study in finished(survey.home, survey.memo):
        cause = why_stale(study, survey.setup.settings, survey.logs)
        tallies.setdefault(study.asset, Tally()).count(cause, True, study.part.facts["scenes"])
    if as_json:
        print_json({name: {"fresh": t.fresh, "stale": t.stale, "missing": t.missing} for name, t in tallies.items()})
    else:
        registry, usual = survey.home.registry(), flattened(survey.setup.settings)
        say(f"Sources: {', '.join(registry.sources) or 'none'}")
        for name, own in survey.setup.by_source.items():
            if unlike := [f"{key} = {value}" for key, value in flattened(own).items() if value != usual[key]]:
                say(f"  {name} has {', '.join(unlike)}")
        say(f"Planners: {', '.join(registry.planners) or 'none'}")
        rows = [(name, t.fresh, t.stale, t.missing, t.why) for name, t in tallies.items() if t.fresh or t.causes]
        print_table(("asset", "fresh", "stale", "missing", "why"), rows)
    for failure in survey.failures:
        note(f"Left out: {failure.error}", "yellow")
