// The supervised comparison for dependencies: an arc parser over a frozen encoder and tags.
(import 'span_supervised_ptb.jsonnet') {
  sample_suffix:: 'conllu',
  model+: { type: 'arc_parser', tokens+: { tag_vectors: { type: 'learned', width: 32 } } },
}
