from django.db import models


class Task(models.Model):
    """Has the name of one of the console's models, and an id of another name."""

    number = models.AutoField(primary_key=True)
    title = models.CharField(max_length=50)

    def __str__(self):
        return self.title


class UrgentTask(Task):
    reason = models.CharField(max_length=50)


class OpenTask(Task):
    class Meta:
        proxy = True


class Remark(models.Model):
    task = models.ForeignKey(Task, models.CASCADE)
    text = models.CharField(max_length=50)

    def __str__(self):
        return self.text
