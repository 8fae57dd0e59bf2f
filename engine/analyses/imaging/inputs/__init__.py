"""Tables of patients, and their images and regions, read and checked."""
