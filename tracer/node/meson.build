node_preloads = files('call-site.cjs', 'record-preload.cjs')
