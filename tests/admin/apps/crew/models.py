from django.contrib.auth.models import User
from django.db import models


class Contact(models.Model):
    email = models.CharField(max_length=80, primary_key=True)

    def __str__(self):
        return self.email


class Shift(models.Model):
    person = models.ForeignKey(User, models.CASCADE)
    contact = models.ForeignKey(Contact, models.CASCADE, null=True, blank=True)
    server = models.ForeignKey("console.McpServer", models.CASCADE, null=True, blank=True)
    day = models.DateField(default="2020-01-01")
    pin = models.CharField(max_length=4, default="4711")

    def __str__(self):
        return str(self.day)


class Note(models.Model):
    shift = models.ForeignKey(Shift, models.CASCADE)
    token = models.ForeignKey("console.ApiToken", models.CASCADE, null=True, blank=True)
    text = models.CharField(max_length=50)

    def __str__(self):
        return self.text


class Colleague(User):
    class Meta:
        proxy = True
