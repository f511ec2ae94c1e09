library(testthat)
library(keyplyr)

test_check("keyplyr")
