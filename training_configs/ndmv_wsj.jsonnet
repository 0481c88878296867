local dmv = import 'dmv.libsonnet';

dmv.wsj({ first: dmv.tags('first') })
