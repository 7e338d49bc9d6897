"""`run_study`: run the jobs that a study's store lacks, and report the results."""

from pathlib import Path

from synthony_eval.reports.console import show_log
from synthony_eval.synthesis.study.study_jobs import read_records
from synthony_eval.synthesis.study.study_plan import Names, plan_study
from synthony_eval.synthesis.study.study_report import Study
from synthony_eval.synthesis.study.table_results import table_result
from synthony_eval.synthesis.workers.job import choose_limits
from synthony_eval.synthesis.workers.loop import choose_executor, run_missing_jobs


def run_study(
    definition: str | Path = "utility",
    *,
    tables: Names = None,
    variants: Names = None,
    pool: int | None = None,
    data_dir: str | Path | None = None,
    out: str | Path = "study.jsonl",
    workers: int | None = None,
    scheduler: str | None = None,
    time_limit: float = 1800,
    memory_limit: float = 4096,
    retry_failed: bool = False,
    progress: bool = True,
) -> Study:
    """Draw a pool of releases of each variant, analyse them, and compare with the real table.

    Each job is appended to `out` as it ends, and is not run again while it is up to date, so a
    larger pool extends a smaller one. A job that fails is reported in the result.

    Args:
        definition: A built-in study's name, or a YAML file.
        tables: The study's tables to use. The default is all.
        variants: The codes of the study's variants to use. The default is all.
        pool: The number of releases of each variant. The default is the definition's.
        data_dir: Where the catalogue's tables are kept.
        out: The store of finished jobs.
        workers: The number of local processes. The default is one for each core.
        scheduler: The address of a Dask scheduler, to use instead of local processes.
        time_limit: The seconds after which a job is stopped.
        memory_limit: The megabytes beyond which a job is stopped.
        retry_failed: Whether jobs that failed before are run again.
        progress: Whether a line is printed to stderr for each job.

    Raises:
        InputError: If the definition, a table, the store or an option cannot be used.
    """
    executor = choose_executor(workers, scheduler)
    limits = choose_limits(time_limit, memory_limit)
    plan = plan_study(definition, tables, variants, pool, data_dir)
    path = Path(out).expanduser()
    jobs = plan.jobs(limits)
    with show_log(progress):
        records, ran = run_missing_jobs(
            jobs, path, lambda: read_records(path).values(), executor, retry_failed=retry_failed
        )
    finished = list(zip(jobs, records, strict=True))
    return Study(
        path=path,
        ran=ran,
        name=plan.source.name,
        description=plan.definition.description,
        sha256=plan.source.sha256,
        pool=plan.pool,
        m=plan.sizes,
        compare_at=plan.compare_at,
        jobs=len(jobs),
        cpu_seconds=round(sum(sum(record.phase_seconds.values()) for record in records), 1),
        failed_jobs=[
            {"table": r.table, "variant": r.variant, "job": r.job, **dict(r.failure)}
            for r in records
            if r.failure
        ],
        tables=[table_result(plan, planned, finished) for planned in plan.tables],
    )
