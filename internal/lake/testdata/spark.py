"""Reads each table of a local copy of a lake as docs/sites.md shows, and prints its name and rows."""

import sys

from pyspark.sql import SparkSession


def main(lake: str) -> None:
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    sites = spark.read.json(lake + "_sites")
    for table in sites.select("tables.*").columns:
        if sites.where(f"size(tables.{table}.files) > 0").isEmpty():
            continue
        files = sites.selectExpr(f"explode(tables.{table}.files.key) AS key").collect()
        rows = spark.read.option("mergeSchema", True).parquet(*[lake + file.key for file in files])
        # The hash makes Spark decode every column.
        print(table, rows.selectExpr("count(*)", "max(xxhash64(*))").collect()[0][0])


if __name__ == "__main__":
    main(sys.argv[1])
