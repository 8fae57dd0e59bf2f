"""The survivors as a whole, beside their controls or a population."""
