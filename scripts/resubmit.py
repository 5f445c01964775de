"""Submit a Ray job again and again until it succeeds, since Ray does not restart one that fails.

    python scripts/resubmit.py --working-dir . -- python scripts/train.py --checkpoint-dir /shared/run --steps 9000

Each try resumes from the checkpoints of the one before. A job that somebody stops is not submitted again.
"""

import argparse
import asyncio
import json
import shlex
import sys
import time

from ray.job_submission import JobStatus, JobSubmissionClient


async def print_log(client: JobSubmissionClient, job: str) -> None:
    async for text in client.tail_job_logs(job):
        print(text, end="", flush=True)


def run(client: JobSubmissionClient, command: list[str], environment: dict) -> JobStatus:
    job = client.submit_job(entrypoint=shlex.join(command), runtime_env=dict(environment))
    asyncio.run(print_log(client, job))
    while not (status := client.get_job_status(job)).is_terminal():
        time.sleep(1)
    return status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", nargs="+")
    parser.add_argument("--address", help="of the head's dashboard (default: as for `ray job submit`)")
    parser.add_argument("--working-dir", help="a folder to send with the job")
    parser.add_argument("--runtime-env-json", type=json.loads, default={}, help="as for `ray job submit`")
    parser.add_argument("--tries", type=int, default=10, help="default: 10")
    options = parser.parse_args()
    environment = options.runtime_env_json | ({"working_dir": options.working_dir} if options.working_dir else {})
    try:
        client = JobSubmissionClient(options.address)
    except ConnectionError as error:
        sys.exit(f"error: {error}")
    for attempt in range(1, options.tries + 1):
        status = run(client, options.command, environment)
        print(f"try {attempt} of {options.tries}: {status}", file=sys.stderr)
        if status != JobStatus.FAILED:
            sys.exit(status != JobStatus.SUCCEEDED)
    sys.exit(1)


if __name__ == "__main__":
    main()
