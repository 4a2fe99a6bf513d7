"""Run the stages in order, and maintain the lake that they write.

`runner.run_stages` is the entry point. It asks `runs` what to build, and then executes the `stages`. The longer stages
have modules of their own: `ingesting`, `sharding`, `retraining` and `benchmarking`. `gc`, `remains` and `purge` serve
the maintenance commands.
"""
