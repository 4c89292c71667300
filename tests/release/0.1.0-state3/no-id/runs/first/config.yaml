origin: source                                # the score learns whether one of these lists a thing twice
fields:
  source: ignore                              # says where a row came from, not what it is
  brand: category                             # labels
  title: title                                # the words that name each record
  sku: code                                   # codes
  price: price                                # prices
  scraped_at: ignore                          # the time when a row was recorded
keys:
  - {exact: [sku], unless: {plainly_unlike: 1.0}}  # an identifier, with too few repeats to test it
candidates:
  similar: [brand, title]                     # records with similar words in these are compared
  blocks: []
rules:                                        # these hold whatever the score; `distinct` is a veto
  - {distinct: {size_conflict: 1.0}, reason: the titles give different sizes, soft: true}
  - {distinct: {number_conflict: 1.0}, reason: the titles give different numbers, soft: true}
  - {distinct: {code_conflict: 1.0}, reason: the titles give different model codes, soft: true}
  - {distinct: {variant_conflict: 1.0}, reason: the titles name different variants, soft: true}
  - {review: {evidence: {below: 1.0}, replaced: 0.01, score: 0.2}, reason: 'the titles differ in a word, and too little else is shared'}
threshold: 0.5                                # the least probability of a match; raise it for fewer wrong merges
consistency: average                          # how the pairs between two groups must agree for the groups to join
merge:
  prefer: [most_complete, least_capitals: title]  # which record of a cluster leads; then the lowest id
  seen_at: scraped_at                         # gives first_seen and last_seen
