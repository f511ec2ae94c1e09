# Fails unless _pkgdown.yml lists each help topic and each vignette, and nothing else.

site <- yaml::read_yaml("_pkgdown.yml")

compare <- function(what, sections, folder, extension) {
  listed <- unlist(lapply(sections, `[[`, "contents"))
  present <- tools::file_path_sans_ext(list.files(folder, extension))
  c(
    sprintf("_pkgdown.yml lacks the %s %s.", what, setdiff(present, listed)),
    sprintf("_pkgdown.yml lists the %s %s, which doesn't exist.", what, setdiff(listed, present))
  )
}

faults <- c(
  compare("topic", site$reference, "man", "[.]Rd$"),
  compare("vignette", site$articles, "vignettes", "[.]Rmd$")
)
writeLines(faults)
quit(status = as.integer(length(faults) > 0))
