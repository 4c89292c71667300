# The textbook recipe, kept as the baseline: plain MinHash, token_set_ratio, and connected components.
# It compares the column `title`; for another, write `title: {type: title, columns: [name]}`.
fields: {title: title}
other_columns: ignore
keys: []
max_count: "off"
candidates: {similar: [title], weighted: false, bands: 32, rows: 4, window: 20, keep: 200, share_of_best: 0}
rules:
  - duplicate: {title_token_set: 0.88}
  - review: {title_token_set: 0.83}
consistency: "off"
