# conf/catalogue.yaml, adapted to the columns of the OpenGeoMetadata records. It adds guards on subjects and descriptions.
id: id
source: source
newest_copy: modified

fields:
  title: {type: title, stop_words: [dataset, datasets, data set, data, layer, layers], placeholders: [untitled, no title]}
  extent: {type: extent, columns: envelope}
  period: {type: period, columns: year}
  identifier: identifier
  description: text
other_columns: ignore

keys:
  - exact: [identifier]
max_count: "off"

candidates:
  fingerprint: {title: title, extent: extent, period: period}
  similar: [title]

rules:
  - {distinct: {extent: {below: 0.6}}, reason: different extents}
  - series: {title_overlap: 0.5, period: {below: 0.5}, title_subject: {at_least: 1, or_unknown: true}}
    reason: a like title for another period
  - {series: {title_undated_overlap: 1, period: {below: 0.5}}, reason: the same title for another period}
  - {review: {title_overlap: 0.5, period: {below: 0.5}}, reason: a like title on another subject for another period}
  # A library has many maps called "Minnesota", and only their descriptions differ.
  - {review: {title_overlap: 0.8, description_ratio: {below: 1}, same_source: 1}, reason: one catalogue gives two descriptions}
  - {review: {title_overlap: 0.8, title_replaced_words: 1}, reason: one word stands in another's place}
  - {review: {title_overlap: 0.8, title_token_sort: {below: 1}, same_source: 1}, reason: one catalogue gives two titles}
  - {duplicate: {title_overlap: 0.8, extent: 0.9}, reason: the same title and extent}
  - {review: {title_overlap: 0.5}, reason: a like title}

merge:
  prefer: [most_complete, {newest: modified}]
  seen_at: modified
