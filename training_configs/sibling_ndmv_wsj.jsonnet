local dmv = import 'dmv.libsonnet';

dmv.wsj({ sibling: dmv.tags('sibling') })
