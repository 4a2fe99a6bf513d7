"""Link raw affiliation strings into institutions.

`parsing` extracts names and addresses from a string, and `registry` looks the string up in a registry such as ROR.
`readings` combines the two results, `items` groups the readings into the items that `linker` compares, and `stage`
runs these steps on Spark.
"""
