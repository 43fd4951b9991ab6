# Writes r.txt: one table, as R saves it under each common option. Run `Rscript write.R` in this folder.
# Each file follows a line "=== what it shows | the call that wrote it".

out <- file("r.txt", "w")
record <- function(kind, call) {
  path <- tempfile()
  eval(call, list(file = path), parent.frame())
  text <- gsub(" +", " ", paste(deparse(call), collapse = " "))
  writeLines(c(paste("===", kind, "|", text), readLines(path)), out)
}

x <- c(110.5, NA, 1e5, -3)
tables <- list(
  single = data.frame(x = x),
  numbers = data.frame(x = x, y = c(2, 1, NA, 0)),
  empty_last = data.frame(x = x, y = NA),
  text = data.frame(note = c('5" disk', "a, b;\tc", "two\nlines, or\nthree", 'say "hi"'), x = x),
  named = data.frame(x = x, y = 4:1, row.names = c("a", "b", "c", "d")),
  subset = data.frame(x = c(0, x[1:2], 0, x[3:4]))[c(2, 3, 5, 6), , drop = FALSE]
)
for (name in names(tables)) {
  table <- as.name(name)
  with(tables, {
    for (row.names in c(TRUE, FALSE)) for (na in c("NA", "")) {
      record(name, bquote(write.csv(.(table), file, row.names = .(row.names), na = .(na))))
      record(name, bquote(write.csv2(.(table), file, row.names = .(row.names), na = .(na))))
      for (sep in c(" ", ",", "\t")) for (quote in unique(c(TRUE, name == "text"))) {
        record(name, bquote(
          write.table(.(table), file, sep = .(sep), quote = .(quote), row.names = .(row.names), na = .(na))
        ))
      }
    }
  })
}

logs <- matrix(c(-1, -Inf, -2, 0.5), 2)
record("logs", quote(write.csv(logs, file)))
record("logs", quote(write.csv2(logs, file, row.names = FALSE)))
record("logs", quote(write.table(logs, file)))
record("logs", quote(write.table(logs, file, row.names = FALSE, col.names = FALSE)))
record("logs", quote(write.table(data.frame(logs), file, sep = "\t", quote = FALSE)))
record("logs", quote(write.table(data.frame(b = logs[, 2], a = logs[, 1]), file, quote = FALSE)))
record("logs", quote(write(t(logs), file, ncolumns = 2)))
close(out)
