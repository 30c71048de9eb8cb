"""Builds a corpus on Slurm. Run it on a node that may submit jobs.

    pip install '.[dask]' dask-jobqueue cryptography

The nodes need this same environment, and must see the inputs and the output under the same paths.
"""

from dask_jobqueue import SLURMCluster
from distributed import Client

import webtext

if __name__ == "__main__":
    with (
        SLURMCluster(
            cores=32,
            processes=1,  # one worker for each job: it starts a process for each task itself
            memory="128GB",
            walltime="12:00:00",
            security=True,  # makes keys for this cluster. Without them, anyone who reaches it can run code
            shared_temp_directory="/shared/me",  # where the nodes find those keys
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        ) as cluster,
        Client(cluster) as client,
    ):
        cluster.adapt(minimum_jobs=10, maximum_jobs=10)  # replaces each job whose time runs out
        webtext.build("/shared/me/corpus", warc="/shared/crawl/**/*.warc.gz", runner=client, summary=True)
