"""Run the stages in order, and maintain the lake that they write."""
