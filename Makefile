# Each target installs what it lacks, outside the checkout: see tools/with-tools.sh.
USER_TOOLS = sh tools/with-tools.sh use
BUILD_TOOLS = sh tools/with-tools.sh build
DEV_TOOLS = sh tools/with-tools.sh develop

.PHONY: help demo install r test test-rust test-r test-windows pipelines bodies histories kills fuzz docs
.PHONY: bench bench-table bench-report bench-r-code bench-in-memory dist check-dist
.PHONY: bench-statistical bench-queries
.NOTPARALLEL:

help:
	@echo "make demo       build the package and find the job switches in a sample payroll"
	@echo "make r          build the package and start an R that has it"
	@echo "make test       linters, Rust tests and R CMD check (or test-rust, test-r)"
	@echo "make test-windows  build the engine's tests for Windows, and run them under wine"
	@echo "make pipelines  compare 20,000 random pipelines with dplyr (or COUNT=, from the seed FIRST=)"
	@echo "make bodies     compare 20,000 random functions with R (likewise)"
	@echo "make histories  compare refreshes with rebuilds over 5,000 random histories (likewise)"
	@echo "make kills      kill 10,000 writes of every kind, and check what they leave (or COUNT=)"
	@echo "make fuzz       give each of keyplyr's own parsers damaged input for 240 seconds (or EACH=)"
	@echo "make docs       write NAMESPACE and man/ from the roxygen comments"
	@echo "make bench      time keyplyr beside its peers and render the report (or bench-table,"
	@echo "                bench-report); inst/bench/run.R lists the settings, such as DATA and JOBS"
	@echo "make bench-r-code  time code that runs in R beside dplyr, on 60 million rows (or ROWS=)"
	@echo "make bench-in-memory  time collect() and a lag on a data frame beside their peers"
	@echo "make bench-queries  time everyday queries with no use for key order, beside DuckDB"
	@echo "make bench-statistical  time SAS, Stata and SPSS to parquet beside haven (ROWS=, FILES=, PYTHON=)"
	@echo "make dist       build source and binary packages for machines with no network, in dist/"
	@echo "make check-dist R CMD check --as-cran on that source package, with no network"

install:
	@$(USER_TOOLS) R CMD INSTALL --clean .

r: install
	@$(USER_TOOLS) R --no-save --quiet

demo: install
	@$(USER_TOOLS) Rscript inst/examples/switches.R

test: test-rust test-r

test-rust:
	@$(DEV_TOOLS) sh tools/test-rust.sh

test-r:
	@$(DEV_TOOLS) sh tools/test-r.sh

test-windows:
	@sh tools/test-windows.sh

# The long runs of seeded tests, of which `make test` runs the first few.
TEST_FILE = $(BUILD_TOOLS) Rscript tools/test-file.R

pipelines: install
	@KEYPLYR_PIPELINES=$(or $(COUNT),20000) KEYPLYR_FIRST_SEED=$(or $(FIRST),0) $(TEST_FILE) pipelines

bodies: install
	@KEYPLYR_BODIES=$(or $(COUNT),20000) KEYPLYR_FIRST_SEED=$(or $(FIRST),0) $(TEST_FILE) bodies

histories: install
	@KEYPLYR_HISTORIES=$(or $(COUNT),5000) KEYPLYR_FIRST_SEED=$(or $(FIRST),0) \
		$(TEST_FILE) refresh-histories

kills: install
	@KEYPLYR_KILLS=$(or $(COUNT),10000) $(TEST_FILE) cluster-kill

fuzz: install
	@KEYPLYR_FUZZ_SECONDS=$(or $(EACH),240) $(BUILD_TOOLS) cargo test --quiet --locked \
		--package keyplyr-engine --lib fuzz
	@KEYPLYR_FUZZ_SECONDS=$(or $(EACH),240) $(TEST_FILE) fuzz-attributes

docs:
	@$(BUILD_TOOLS) Rscript tools/document.R

BENCH = $(BUILD_TOOLS) Rscript inst/bench/run.R
BENCH_SETTINGS = folder="$(or $(FOLDER),$(shell . tools/common.sh && echo "$$KEYPLYR_CACHE/bench"))" \
	results="$(RESULTS)" data="$(DATA)" rows="$(ROWS)" jobs="$(JOBS)" layouts="$(LAYOUTS)" \
	tools="$(TOOLS)" runs="$(RUNS)" redo="$(REDO)" threads="$(THREADS)" budget="$(BUDGET)" \
	repeat_under="$(REPEAT_UNDER)" minutes="$(MINUTES)" timeout="$(TIMEOUT)" python="$(PYTHON)"

bench:
	@$(BUILD_TOOLS) R CMD INSTALL --clean .
	@$(BENCH) measure $(BENCH_SETTINGS)
	@$(BENCH) report $(BENCH_SETTINGS)

bench-table:
	@$(BENCH) table $(BENCH_SETTINGS)

bench-report:
	@$(BENCH) report $(BENCH_SETTINGS)

bench-r-code: install
	@$(BUILD_TOOLS) Rscript inst/bench/r-code.R $(ROWS)

bench-in-memory: install
	@$(BUILD_TOOLS) Rscript inst/bench/in-memory.R

bench-queries: install
	@$(BUILD_TOOLS) Rscript inst/bench/queries.R

bench-statistical: install
	@PYTHON="$(PYTHON)" $(BUILD_TOOLS) Rscript inst/bench/statistical.R $(or $(FILES),$(ROWS))

dist:
	@$(BUILD_TOOLS) sh tools/dist.sh source
	@$(BUILD_TOOLS) sh tools/dist.sh binary

check-dist:
	@$(BUILD_TOOLS) sh tools/dist.sh check $(CHECK_ARGS)
