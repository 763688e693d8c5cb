FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# What your own graphs import, such as "langchain-anthropic pandas".
ARG GRAPH_PACKAGES=""
COPY requirements.txt /src/
RUN pip install --requirement /src/requirements.txt $GRAPH_PACKAGES

COPY pyproject.toml README.md /src/
COPY agentops /src/agentops
COPY console /src/console
RUN pip install --no-deps /src && useradd --create-home --uid 10001 agentops

USER 10001
WORKDIR /home/agentops
EXPOSE 8000
CMD ["agentops", "serve", "--host", "0.0.0.0", "--port", "8000"]
