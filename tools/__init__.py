"""Commands for contributors, which are not installed with oag.

`fit` fits the linker's models, `measure` and `journals` measure their accuracy, and `references` generates the manual's
reference pages. Throughout, `data` is the folder of labelled public data, and `work` is a folder for the lakes that are
built from it. See docs/development/refitting.md.
"""
