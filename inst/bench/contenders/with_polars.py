"""One timed run of a job in Polars. The arguments are those that follow SCRIPT in worker.R."""

import os
import platform
import re
import sys
import time
from pathlib import Path

JOB, FORM, THREADS, _, OUTPUT, *INPUTS = sys.argv[1:]
# Polars reads this once, on import.
os.environ["POLARS_MAX_THREADS"] = THREADS

import polars as pl

KEY, WEEK, EMPLOYER = "synthetic_aeuid", "week_ending", "abn_hash_trunc"
TWICE = 1.999999999  # as in worker.R


def scan(folder=INPUTS[0]):
    def natural(path):
        return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]

    return pl.scan_parquet(sorted(Path(folder).glob("*.parquet"), key=natural))


def switch_plain():
    previous = pl.col(EMPLOYER).shift().over(KEY, order_by=WEEK)
    payroll = scan().select(KEY, WEEK, EMPLOYER, prev_employer=previous)
    return payroll.filter(pl.col(EMPLOYER) != pl.col("prev_employer"))


def switch_trusting():
    """Compares each row with the one before it. On unsorted input it is silently wrong."""
    payroll = scan().select(
        KEY, WEEK, EMPLOYER, prev_employer=pl.col(EMPLOYER).shift(), prev_key=pl.col(KEY).shift()
    )
    changed = pl.col(EMPLOYER) != pl.col("prev_employer")
    return payroll.filter((pl.col(KEY) == pl.col("prev_key")) & changed).drop("prev_key")


def ends_plain():
    employer = pl.col(EMPLOYER)
    return scan().group_by(KEY).agg(
        first_employer=employer.min_by(WEEK), last_employer=employer.max_by(WEEK), n=pl.len()
    )


def rolling_plain():
    pay = pl.col("gross_pay")
    before = pay.shift().rolling_mean(3, min_samples=1).over(KEY, order_by=WEEK)
    return scan().select(n=(pay >= TWICE * before).sum())


def asof_plain():
    """Polars needs each key's dates in order. It is spared the sort of tables known to be so."""
    payroll = scan() if Path(INPUTS[0]).name == "sorted" else scan().sort(WEEK)
    joined = payroll.join_asof(
        scan(INPUTS[1]),
        left_on=WEEK,
        right_on="dos",
        by=KEY,
        allow_exact_matches=False,
        check_sortedness=False,
    )
    return joined.select(matched=pl.col("fee").count(), fees=pl.col("fee").sum())


def sort_plain():
    return scan().sort(KEY, WEEK)


def skew_plain():
    gap = pl.col(WEEK).cast(pl.Int64).diff().over(KEY, order_by=[WEEK, "event_id"])
    events = scan().select(gap=pl.when(~pl.col(KEY).str.starts_with("UNKNOWN")).then(gap))
    return events.select(known=pl.col("gap").count(), days=pl.col("gap").sum(), n=pl.len())


def memory_mib(field):
    """Linux's VmRSS or VmHWM. Elsewhere both are the peak so far, or unknown on Windows."""
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_text()
        return round(int(re.search(field + r":\s*(\d+)", status)[1]) / 2**10, 1)
    if sys.platform == "darwin":
        import resource

        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 1)
    return "NA"


def main():
    job = globals()[f"{JOB}_{FORM}"]
    idle = memory_mib("VmRSS")
    start = time.perf_counter()
    job().sink_parquet(OUTPUT, compression="snappy", engine="streaming")
    seconds = time.perf_counter() - start
    version = f"polars {pl.__version__}, Python {platform.python_version()}"
    Path(OUTPUT).with_name("report.tsv").write_text(
        "seconds\tpeak_mib\tidle_mib\tversion\n"
        f"{seconds:.3f}\t{memory_mib('VmHWM')}\t{idle}\t{version}\n"
    )


main()
