name: book
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: pages
jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python tasks.py book
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/book
      - uses: actions/upload-artifact@v4
        with:
          name: notebooks
          path: build/book/notebooks/*.ipynb
  # Colab opens only what is in a repository, so the notebooks that install thermolib get a branch, which each run replaces.
  colab:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - run: git switch --orphan colab-notebooks
      - uses: actions/download-artifact@v4
        with:
          name: notebooks
      - run: |
          git add *.ipynb
          git -c user.name=github-actions -c user.email=github-actions@github.com commit -m "Notebooks of $GITHUB_SHA"
          git push --force origin colab-notebooks
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
