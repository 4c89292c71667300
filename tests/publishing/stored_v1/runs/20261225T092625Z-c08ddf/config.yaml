id: id
fields:
  sku: code
  title: title
other_columns: ignore
keys:
  - exact: [sku]
  - normalised: [title]
candidates:
  similar: [title]
  blocks: []
rules:
  - duplicate: {title: 0.99}
  - review: {title: 0.6}
consistency: every_pair                       # how the pairs between two groups must agree for the groups to join
merge:
  prefer: [greatest: rank]
publish:
  keep_runs: 2
