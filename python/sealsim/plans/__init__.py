"""The file that a sweep or a study is written in, and the single runs that it asks for."""
