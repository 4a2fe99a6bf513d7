"""Why a snapshot holds what it holds, from the evidence that it keeps. Nothing here starts Spark."""
