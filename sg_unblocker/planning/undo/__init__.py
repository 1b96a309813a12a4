"""Plans a rollback or a restore. docs/architecture.md works through one.

An undo does not replay a journal backwards, because other jobs and other people have acted since.
It asks of each rule and each holder what should be there now that this job no longer counts.
"""
