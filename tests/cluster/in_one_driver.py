"""For spark-submit: runs several jobs on one session, since starting executors takes longer than most of them do.

The one argument is JSON: a list of each job's name and its arguments.
"""

import json
import sys
from importlib import import_module

from matchlake.command.launch import execute, launch

*jobs, (last_job, last_arguments) = json.loads(sys.argv[1])
for job, arguments in jobs:
    if code := execute(import_module(f"matchlake.jobs.{job}").run, arguments):
        sys.exit(code)
launch(import_module(f"matchlake.jobs.{last_job}").run, last_arguments)
