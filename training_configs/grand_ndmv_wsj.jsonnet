local dmv = import 'dmv.libsonnet';

dmv.wsj({ grandparent: dmv.tags('grandparent') })
