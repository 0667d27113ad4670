"""Users' compiled systems: a function of one entity's components, run for all that match inside the compiled step.

Each call works on a draft of the rows that it may write, and queues all else that it asks for. So every call sees the
world as it was when the system began, and calls are independent whatever they do. One pass then commits the drafts in
the order of the ids, or none of them if a call has failed.

Only `compiler` imports Numba, and only when a system is missing from the cache.
"""
