"""Monitored sessions: their hooks, and jobs that resume where they were killed.

`preparing` brings a session's Variables into being, `sessions` and `supervisor` run it, and `hooks` and
`standard_hooks` watch it. `saving` checkpoints a job, with the help of `jobs`, `fingerprint`, `registered` and
`termination`. `training_log` writes a job's curves, with the help of `losses` and `logs`.
"""

from rayflow.train.monitoring import hooks, preparing, registered, saving, sessions, standard_hooks, supervisor
from rayflow.train.monitoring.hooks import *
from rayflow.train.monitoring.preparing import *
from rayflow.train.monitoring.registered import *
from rayflow.train.monitoring.saving import *
from rayflow.train.monitoring.sessions import *
from rayflow.train.monitoring.standard_hooks import *
from rayflow.train.monitoring.supervisor import *

__all__: list[str] = []
__all__ += hooks.__all__
__all__ += preparing.__all__
__all__ += registered.__all__
__all__ += saving.__all__
__all__ += sessions.__all__
__all__ += standard_hooks.__all__
__all__ += supervisor.__all__
