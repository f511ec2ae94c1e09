# Spread, quantiles and association, from the stats package.

# nolint start: object_name_linter. R's own arguments have dots in their names.

variance <- function(x, na.rm, scope) {
  fn <- fn_spec("var", na_rm = setting(na.rm, scope, check_bool))
  aggregate_of(values_of(list(x), scope, TRUE), fn, scope)
}

# The engine's quantile takes no condition, so values outside a subset are made missing.
quantile_of <- function(x, prob, na_rm, na_fails, scope) {
  values <- values_of(list(x), scope, TRUE)
  if (isTRUE(values$is_result) || values$shape$size == "rows") {
    fn <- fn_spec("quantile", prob = prob, na_rm = na_rm, na_fails = na_fails)
    return(aggregate_of(values, fn, scope))
  }
  values <- once_each(values, scope)
  check_frameable(list(shape = values$shape["by_place"]), scope)
  value <- values$exprs[[1]]
  fn <- fn_spec("quantile", prob = prob, na_rm = TRUE, na_fails = na_fails)
  kept <- call_with_options("if_else", is_kept(values), value, NA)
  result <- aggregate_call(scope, fn, list(kept))
  if (na_rm) {
    return(result)
  }
  values$exprs <- list(is_known(value))
  is_complete <- aggregate_of(values, fn_spec("all", na_rm = FALSE), scope)
  if (na_fails) {
    return(insist_complete(is_complete, result))
  }
  call_with_options("if_else", is_complete, result, NA)
}

insist_complete <- function(is_complete, result) {
  message <- "`quantile()` met a missing value.\nUse `na.rm = TRUE` to leave missing values out."
  call_with_options("insist", is_complete, result, message)
}

# R's other types of quantile, from the two sorted values that each lies between.
quantile_of_type <- function(x, prob, na_rm, type, scope) {
  check_unframed(scope)
  x <- if (is.null(labelled_code(x, scope))) x else quo(as.vector(!!x))
  size <- quo(sum(!is.na(!!x)))
  a <- c(0, 0, -0.5, 0, 0.5, 0, 1, 1 / 3, 3 / 8)[[type]]
  b <- c(1, 1, 1.5, 1, 0.5, 0, 1, 1 / 3, 3 / 8)[[type]]
  index <- quo(!!a + !!prob * (!!size + 1 - !!a - !!b))
  index <- if (type <= 3) quo(!!size * !!prob + !!a) else index
  fuzz <- if (type > 3 || getRversion() >= "4.5") 4 * .Machine$double.eps else 0
  below <- quo(floor(!!index + !!fuzz))
  part <- quo(!!index - !!below)
  weight <- switch(min(type, 4),
    quo(as.double(!!part > 0)),
    quo(((!!part > 0) + 1) / 2),
    quo(as.double(!!part != 0 | !!below %% 2 == 1)),
    quo(dplyr::if_else(abs(!!part) < !!fuzz, 0, !!part))
  )
  sorted <- function(place) {
    values <- values_of(list(x, quo(pmax(1, pmin(!!place, !!size)))), scope)
    is_counted <- is_kept(once_each(values, scope), expr_literal(TRUE))
    value <- call_with_options("if_else", is_counted, values$exprs[[1]], NA)
    fn <- fn_spec("rank", kind = "first")
    ranks <- window_call(row_scope(scope), fn, list(value), quiet = TRUE)
    is_there <- expr_call("==", ranks, values$exprs[[2]])
    aggregate_call(scope, fn_spec("first"), list(value, .filter = is_there), quiet = TRUE)
  }
  parts <- list(
    low = sorted(below), high = sorted(quo(!!below + 1)), weight = translate(weight, scope)
  )
  result <- if (type %in% c(1, 3)) {
    expr_call("if_else", call_with_options("==", parts$weight, 1), parts$high, parts$low)
  } else {
    between_values(parts$low, parts$high, parts$weight)
  }
  if (na_rm) result else insist_complete(translate(quo(!anyNA(!!x)), scope), result)
}

between_values <- function(low, high, weight) {
  rest <- call_with_options("-", 1, weight)
  mixed <- expr_call("+", expr_call("*", rest, low), expr_call("*", weight, high))
  is_low <- expr_call("|", call_with_options("==", weight, 0), expr_call("==", low, high))
  expr_call("case_when", is_low, low, call_with_options("==", weight, 1), high, mixed)
}

translate_quantile <- function(x, probs = seq(0, 1, 0.25), na.rm = FALSE, names = TRUE, type = 7,
                               .scope) {
  probs <- setting(probs, .scope, function(probs, ...) {
    lapply(if (length(probs) == 0L) list(probs) else probs, check_number, min = 0, max = 1, ...)
  })
  na.rm <- setting(na.rm, .scope, check_bool)
  type <- setting(type, .scope, check_number, min = 1, max = 9, whole = TRUE)
  setting(names, .scope, check_bool)
  if (length(probs) > 1L) {
    check_elements(length(probs), .scope)
    each <- function(prob) quo(stats::quantile(!!x, !!prob, !!na.rm, type = !!type))
    return(one_element(lapply(unname(probs), each), .scope))
  }
  if (type != 7) {
    return(quantile_of_type(x, unname(probs), na.rm, type, .scope))
  }
  quantile_of(x, unname(probs), na.rm, TRUE, .scope)
}

covariance <- function(x, y, use, method, is_scaled, scope) {
  uses <- c("everything", "complete.obs", "pairwise.complete.obs", "na.or.complete")
  na_rm <- choice_option(use, scope, uses) != "everything"
  pair <- list(x, y)
  check_same_sizes(pair, scope)
  if (choice_option(method, scope, c("pearson", "spearman")) == "spearman") {
    check_unframed(scope)
    if (!is.null(labelled_code(x, scope) %||% labelled_code(y, scope))) {
      pair <- lapply(pair, function(it) quo(as.double(!!it)))
    }
    is_complete <- quo(!is.na(!!pair[[1]]) & !is.na(!!pair[[2]]))
    pair <- lapply(pair, function(it) quo(rank(dplyr::if_else(!!is_complete, !!it, NA), "keep")))
  }
  # Unlike a cast, a product refuses text and factors.
  values <- values_of(lapply(pair, function(it) quo(as.double(!!it * 1))), scope, TRUE)
  aggregate_of(values, fn_spec("covariance", na_rm = na_rm, is_scaled = is_scaled), scope)
}

translate_weighted_mean <- function(x, w = NULL, ..., na.rm = FALSE, .scope) {
  if (...length() > 0L) {
    stop_untranslated(.scope, "keyplyr takes `x` and `w` for it, and `na.rm` by name.")
  }
  na.rm <- setting(na.rm, .scope, check_bool)
  if (is.null(w)) {
    x <- if (na.rm) without_declared(x, .scope) else x
    return(translate(quo(mean(!!x, na.rm = !!na.rm)), .scope))
  }
  check_same_sizes(list(x, w), .scope)
  values <- values_of(list(x, w), .scope, TRUE)
  weight <- expr_call("as.double", call_with_options("*", values$exprs[[2]], 1))
  inner <- if (isTRUE(values$is_result)) .scope else row_scope(.scope)
  counted <- if (na.rm) expr_call("!", is_missing_value(values$exprs[[1]], inner))
  total <- function(expr, ...) {
    values$exprs <- list(expr)
    aggregate_of(values, fn_spec("sum", na_rm = FALSE), .scope, is_kept(list(), counted, ...))
  }
  # As in R, a value with no weight doesn't count even if it is missing or infinite.
  has_weight <- call_with_options("coalesce", call_with_options("!=", weight, 0), TRUE)
  expr_call("/", total(expr_call("*", values$exprs[[1]], weight), has_weight), total(weight))
}

translate_scale <- function(x, center = TRUE, scale = TRUE, .scope) {
  if (flag_option(center, .scope)) {
    centred <- quo(!!x - mean(!!x, na.rm = TRUE))
    spread <- quo(dplyr::coalesce(stats::sd(!!x, na.rm = TRUE), 0))
  } else {
    centred <- x
    spread <- quo(sqrt(sum((!!x)^2, na.rm = TRUE) / pmax(1, sum(!(!!is_absent(x))) - 1)))
  }
  translate(if (flag_option(scale, .scope)) quo(!!centred / !!spread) else centred, .scope)
}

statistic_translations <- function() {
  association <- function(is_scaled) {
    translation("stats", function(x, y, use = "everything", method = "pearson", .scope) {
      covariance(x, y, use, method, is_scaled, .scope)
    })
  }
  share <- translation("base", role = "window", function(x, .scope) {
    translate(quo(!!x / sum(!!x)), .scope)
  })
  list(
    var = translation("stats", function(x, y = NULL, na.rm = FALSE, .scope) {
      if (is.null(y) || quo_is_null(y)) {
        return(variance(x, na.rm, .scope))
      }
      if (!needs_engine(y, .scope)) {
        stop_untranslated(.scope, "Its second argument is another column. Give `na.rm` by name.")
      }
      use <- if (setting(na.rm, .scope, check_bool)) "na.or.complete" else "everything"
      covariance(x, y, use, "pearson", FALSE, .scope)
    }),
    sd = translation("stats", function(x, na.rm = FALSE, .scope) {
      expr_call("sqrt", variance(x, na.rm, .scope))
    }),
    median = translation("stats", function(x, na.rm = FALSE, .scope) {
      # haven's method always leaves missing values out.
      na.rm <- setting(na.rm, .scope, check_bool) || !is.null(labelled_code(x, .scope))
      quantile_of(x, 0.5, na.rm, FALSE, .scope)
    }),
    quantile = translation("stats", translate_quantile),
    IQR = translation("stats", function(x, na.rm = FALSE, type = 7, .scope) {
      at <- function(prob) quo(stats::quantile(as.double(!!x), !!prob, !!na.rm, type = !!type))
      translate(quo(!!at(0.75) - !!at(0.25)), .scope)
    }),
    mad = translation("stats", function(x, center = NULL, constant = 1.4826, na.rm = FALSE,
                                        .scope) {
      check_unframed(.scope)
      x <- if (setting(na.rm, .scope, check_bool)) without_declared(x, .scope) else x
      center <- center %||% quo(stats::median(!!x, !!na.rm))
      translate(quo(!!constant * stats::median(abs(!!x - !!center), !!na.rm)), .scope)
    }),
    cov = association(FALSE),
    cor = association(TRUE),
    weighted.mean = translation("stats", translate_weighted_mean),
    scale = translation("base", translate_scale, role = "window"),
    prop.table = share,
    proportions = share
  )
}
# nolint end
