-- The audit views. docs/tables.md describes them.

create view funnel as
with steps as (
    select source, 1 as step, 'logs' as outcome, null as reason, count(*) as count from logs group by all
    union all
    select source, 2, 'unreadable logs', error, count(*) from logs where error is not null group by all
    union all
    select source, 3, 'scenes', null, sum(scenes)::bigint from logs group by all
    union all
    select source, 4, 'filtered', reason, count(*) from scenes where not kept group by all
    union all
    select source, 5, 'not computed', null, sum(scenes)::bigint - (
        select count(kept) from scenes where scenes.source = logs.source
    ) from logs group by source
    union all
    select source, 6, 'kept', null, (
        select count(*) from scenes where scenes.source = logs.source and kept
    ) from logs group by source
)
select source, outcome, reason, count from steps
where count > 0 or outcome = 'kept'
order by source, step, count desc, reason;

create view rejected_starts as
select source, reason, starts, scenes, starts / candidates as share
from (
    select source, start_states.reason, accepted, count(*) as starts, count(distinct scene) as scenes,
        sum(count(*)) over (partition by source) as candidates
    from start_states join scenes using (scene)
    group by source, start_states.reason, accepted
)
where not accepted
order by source, starts desc, reason;

create view forgiven_violations as
unpivot (
    select planner, scene, protocol,
        nullif(raw_nc, nc) as nc, nullif(raw_dac, dac) as dac, nullif(raw_ddc, ddc) as ddc,
        nullif(raw_tlc, tlc) as tlc, nullif(raw_ttc, ttc) as ttc, nullif(raw_lk, lk) as lk
    from stage_scores where stage = 1
) on nc, dac, ddc, tlc, ttc, lk into name rule value unforgiven;

create view start_weights as
select planner, scene, protocol, unnest(starts) as start, unnest(weights) as weight from final_scores;

create view bank_coverage as
select planner, source, protocol, count(*) as scenes,
    median(nearest_start_m) as median_distance_m,
    max(nearest_start_m) as max_distance_m,
    avg((nearest_start_m > 5)::int) as outside_share,
    avg(effective_starts) as effective_starts,
    avg(uniform_weights::int) as uniform_share
from final_scores join scenes using (scene)
where nearest_start_m is not null
group by all order by source, protocol, planner;

create view untrackable_plans as
select planner, scene, stage, start, protocol, reverses, tracking_error_m, score
from stage_scores where reverses or tracking_error_m > 1;

create view planner_failures as
select planner, error, count(*) as observations, count(distinct scene) as scenes, min(scene) as example
from planner_outputs where error is not null
group by all order by planner, observations desc, error;

-- The final scores that the leaderboard averages: those of scenes in which all of a source's planners have one.
create view compared_scores as
select final_scores.*, source, log
from final_scores join scenes using (scene)
where scene in (select scene from complete_scenes);

create view closed_loop_leaderboard as
with drives as (
    from closed_loop_scores where study is null
    qualify count(*) over (partition by scene) = count(distinct planner) over ()
)
select source, planner, avg(score) as score, count(score) as scenes, count(error) as failures,
    count(drives.reason) as not_driven
from drives join scenes using (scene)
group by all order by source, score desc nulls last, planner;
