"""The JSON format of the Open Academic Graph (OAG) and of AMiner's citation network.

OAG's releases have two *halves*, one from MAG and one from AMiner, so both of those readers use this package. Each half
has files of papers, and may have *entity files* of authors, venues and affiliations. Files of *linking pairs* state
which id in one half matches which id in the other.
"""
