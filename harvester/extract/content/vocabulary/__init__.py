"""The words, names and phrases by which noise on a page is known. They are data: the rules are in the folder above."""
