# Your own corpus: set data.src, data.tgt and data.train.
#
# A corpus is a path, or a map with these keys, such as {path: old.tsv, encoding: cp1252}. inspect and evaluate take the
# same form.
#
#   path, url               Where it is. A list of URLs is tried in turn.
#   member                  The file inside a zip or tar archive.
#   codes                   In path, url and member, {lang} stands for each side's language. codes maps a language
#                           to its spelling there.
#   hash                    sha256:... or md5:..., or a map of them by language.
#   encoding                The text's encoding, or a map of them by language.
#   src_column, tgt_column  The columns of the two sides, by label or by number from 1.
#   columns                 The header of a table that has none.
#   weight                  How often its pairs are sampled, relative to other corpora; from 0.01 to 100.
#   scores                  A member with a score for each pair, for data.max_pairs.
#   original_only           Leave out the pairs that were translated in the other direction.
#   distinct                In a test, take each pair once.
#   manual                  The page to download it from by hand. path is then a pattern under the cache's manual/.
#   note                    A message that every run prints.
#
# A file past one of these limits is refused. So is XML that declares entities, and no DTD is fetched.
#
#   A line, or one side of a pair     4,194,304 characters
#   A compressed or Parquet file      beyond 32 MiB, 500 times its size on disk
#   gettext, SGML, xlsx, one JSON     512 MiB; beyond 32 MiB, 100 times its size on disk
#   One JSON document                 16,777,216 values
#   One XML unit                      100,000 elements and 16,777,216 characters; 32 times that with an XLIFF header
#   A .po file                        500,000 entries
#   Empty lines in a row              about 500,000
#   A table                           1,000 columns; in a workbook, 1,048,576 rows
name: files
