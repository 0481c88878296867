local dmv = import 'dmv.libsonnet';

dmv.tags_then_words('sibling')
