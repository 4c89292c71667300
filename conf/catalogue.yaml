# Dataset records harvested from several catalogues. See docs/catalogue.md.
id: id
source: source
newest_copy: updated_at

fields:
  title: {type: title, stop_words: [dataset, datasets, data set, data, layer, layers]}
  extent: {type: extent, columns: bbox}
  period: {type: period, columns: [start, end]}
  doi: identifier
  download_host: {type: host, columns: download_url}
other_columns: ignore

keys:
  - exact: [doi]
max_count: "off"   # every county has its "Parcels": the extent tells them apart

candidates:
  fingerprint: {title: title, extent: extent, period: period}
  similar: [title]   # for records that have no extent

rules:
  - {distinct: {extent: {below: 0.6}}, reason: different extents}
  - {series: {title_overlap: 0.5, period: {below: 0.5}}, reason: a like title for another period}
  - {series: {title_undated_overlap: 1, period: {below: 0.5}}, reason: the same title for another period}
  - {duplicate: {title_overlap: 0.8, extent: 0.9}, reason: the same title and extent}
  - {review: {title_overlap: 0.5}, reason: a like title}

merge:
  prefer: [{greatest: authority}, most_complete, {newest: updated_at}]
  seen_at: updated_at
