# tools/check-index.R keeps these lists complete.
destination: site

template:
  bootstrap: 5

articles:
  - title: Guides
    navbar: ~
    contents:
      - keyplyr
      - dbplyr
      - recipes
      - layouts
      - clusters

reference:
  - title: Open a table
    contents:
      - scan_parquet
      - scan_csv
      - as_keyplyr

  - title: Work within each key
    contents:
      - window_order
      - switches
      - lag_time
      - spells
      - washout
      - recency
      - map_keys

  - title: Combine tables
    contents:
      - asof_join
      - keyplyr-joins
      - union_all.keyplyr_tbl

  - title: Get the result
    contents:
      - collect.keyplyr_tbl
      - sink_parquet
      - compute.keyplyr_tbl
      - explain.keyplyr_tbl
      - last_run

  - title: Keep a table sorted
    contents:
      - cluster_parquet
      - recluster
      - clustering_info
      - keyplyr-cluster-format

  - title: Use several machines
    contents:
      - run_on
      - plan_partitions

  - title: Rules and settings
    contents:
      - keyplyr-package
      - keyplyr-translations
      - keyplyr-types
      - keyplyr-options
      - keyplyr-conditions
