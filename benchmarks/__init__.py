"""OAG-Bench: its tasks, the benchmark sets that hold their data, the baseline methods and the scoring.

A *task* is a problem, such as name disambiguation (`task`, `tasks`). A *set* is a folder with the data for one task
(`sets`). It is built from a snapshot (`building`) or imported from official files (`importing`). A *method* makes
predictions for a set (`baselines`), and `runner` fits, scores and records it.

"The official" files, code and metrics are those that a task's authors released.
"""
