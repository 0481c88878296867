local dmv = import 'dmv.libsonnet';

dmv.wsj({ lexical: dmv.words('grandparent') })
