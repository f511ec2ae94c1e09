# Each target installs what it lacks, outside the checkout: see tools/with-tools.sh.
USER_TOOLS = sh tools/with-tools.sh use
DEV_TOOLS = sh tools/with-tools.sh develop

.PHONY: help demo test test-rust test-r docs
.NOTPARALLEL:

help:
	@echo "make demo       build the package and find the job switches in a sample payroll"
	@echo "make test       linters, Rust tests and R CMD check (or test-rust, test-r)"
	@echo "make docs       write NAMESPACE and man/ from the roxygen comments"

demo:
	@$(USER_TOOLS) R CMD INSTALL --clean .
	@$(USER_TOOLS) Rscript inst/demo/switches.R

test: test-rust test-r

test-rust:
	@$(DEV_TOOLS) sh tools/test-rust.sh

test-r:
	@$(DEV_TOOLS) sh tools/test-r.sh

docs:
	@$(DEV_TOOLS) Rscript tools/document.R
