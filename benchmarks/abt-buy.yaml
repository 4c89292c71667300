# An example of a config for real data: two shops' catalogues, each free of duplicates itself.
source: source
one_per_source: true
fields: {name: title, description: text, manufacturer: category, price: price}
