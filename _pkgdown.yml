# tools/check-index.R keeps these lists complete.
destination: site

template:
  bootstrap: 5

navbar:
  structure:
    left: [intro, articles, reference, benchmarks]
  components:
    benchmarks:
      text: Benchmarks
      href: BENCHMARKS.html

articles:
  - title: Guides
    navbar: ~
    contents:
      - keyplyr
      - study
      - cohort
      - deliveries
      - dbplyr
      - recipes
      - layouts
      - refresh
      - clusters

reference:
  - title: Start here
    contents:
      - keyplyr-package
      - keyplyr-translations
      - keyplyr-r-code
      - keyplyr-state

  - title: Open a table
    desc: Each gives a lazy table, which takes dplyr's verbs and runs when you ask for the result.
    contents:
      - scan_parquet
      - scan_csv
      - scan_fwf
      - scan_sas
      - as_keyplyr
      - sample_keys

  - title: Get the result
    contents:
      - collect.keyplyr_tbl
      - sink_parquet
      - sink_csv
      - compute.keyplyr_tbl
      - explain.keyplyr_tbl
      - last_run

  - title: Work within each key
    desc: A key is what you group by, such as a person.
    contents:
      - window_order
      - switches
      - lag_time
      - spells
      - washout
      - split_intervals
      - overlay_intervals
      - recency

  - title: Reshape a table
    contents:
      - keyplyr-pivots
      - keyplyr-complete
      - separate_wider_delim

  - title: Combine tables
    contents:
      - keyplyr-joins
      - asof_join
      - summarise_join
      - split_join
      - bind_tables
      - bind_rows
      - union_all.keyplyr_tbl

  - title: Run R code that isn't translated
    contents:
      - in_r
      - map_keys
      - unnest_longer

  - title: Keep up with new data
    desc: A clustered table is a parquet folder that stays sorted as it grows.
    contents:
      - refresh_parquet
      - cluster_parquet
      - recluster
      - table_history
      - clustering_info
      - keyplyr-cluster-format

  - title: Use several machines
    contents:
      - run_on
      - plan_partitions

  - title: Rules and settings
    contents:
      - keyplyr-types
      - keyplyr-options
      - keyplyr-conditions
