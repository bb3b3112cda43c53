site_name: The allotment handbook
site_url: http://www.example.test/
theme:
  name: material
  font: false
  language: da
  features: [navigation.instant, search.suggest, content.code.copy]
markdown_extensions: [admonition, pymdownx.superfences]
extra_css: [extra.css]
